"""Model files and pickles, and the migrations of old ones. Knows no class of the rooms above."""
