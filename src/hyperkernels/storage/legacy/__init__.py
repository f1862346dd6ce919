"""What only the models of earlier releases need."""
