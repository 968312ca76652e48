"""`ac.compare`: what each fidelity level costs, and how far it is from a reference."""
