"""The modelling languages. Each translates its models into the IR."""
