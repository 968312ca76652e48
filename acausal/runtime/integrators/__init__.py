"""The BDF and Radau methods, with their error control and forward sensitivities."""
