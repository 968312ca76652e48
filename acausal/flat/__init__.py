"""The flat model: a few equation shapes, and integer arrays that say what each instance reads."""
