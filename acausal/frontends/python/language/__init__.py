"""What a modeller writes: expressions, declarations, ports, statements and components."""
