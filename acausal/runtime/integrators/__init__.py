"""The BDF and Radau methods, and their control of errors and step sizes."""
