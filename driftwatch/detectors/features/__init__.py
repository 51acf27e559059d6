"""How far each column has moved, and the same figures for each slice of the rows. They explain, and test nothing."""
