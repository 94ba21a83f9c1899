"""Turning a saved failure into a script that needs no kit.

The failure is played once more, with the subject behind a proxy that notes each real call. So no
protocol needs code of its own here: the script makes the very calls that its driver made.
"""
