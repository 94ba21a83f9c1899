"""The means of disturbing a call inside the sandbox: a real cancel, a real kill, a full disk.

They know nothing of any protocol, so stores, runtimes and recipes all use the same ones.
"""
