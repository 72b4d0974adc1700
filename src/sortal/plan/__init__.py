"""Plans: the observations between a start and a goal."""
