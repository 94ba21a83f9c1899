"""The vocabulary that every other part shares: scenarios, histories, rules and results.

Nothing here starts a process or calls a subject.
"""
