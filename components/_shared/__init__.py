"""Private code that several domains use. It imports none of the domains."""
