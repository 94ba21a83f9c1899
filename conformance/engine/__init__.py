"""Playing scenarios against a subject, with no knowledge of any protocol.

The subject lives on a `Stage`, as a rule in a forked process. A `Player` outside sends it commands
and judges what comes back, so nothing that the subject does can harm the judge.
"""
