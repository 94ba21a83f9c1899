"""Power loss: record a workload's system calls, then build each disk that a power cut could leave.

A kill cannot show a missing `fsync`, since the kernel still has the data. And patching `os` would
see nothing of SQLite, or any other library in C.
"""
