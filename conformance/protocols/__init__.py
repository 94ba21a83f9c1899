"""One module for each storage protocol: its operations, its model and a thin driver.

A framework is imported only inside its driver, so the kit works without any of them installed.
"""
