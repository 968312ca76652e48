"""Many runs of one model: their cases, the workers that do them, and their outcomes."""
