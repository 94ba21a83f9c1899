"""A storage protocol whose whole specification is a plain in-memory class, the model.

`shapes` reads the model's annotations, and `arguments` draws from them. `model` runs one call on a
copy of it, and `answers` compares the result with the subject's, which `driver` gets. `study` plays
with the model alone, to learn what a hand-written spec would say, and `tours` to find the sequences
worth playing. `spec` makes a `Spec` of it all.

This module imports none of them, since a user's model loads `freedoms` and nothing else.
"""
