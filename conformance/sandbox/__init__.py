"""Where the subject runs: a child process with its own event loop, clock and scratch folder.

The kit sends it commands and judges what comes back from outside. So a hang, an exit or a crash of
the subject's is just another result, and a real kill is an ordinary step.
"""
