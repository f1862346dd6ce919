"""The methods of the two papers, apart from their scikit-learn estimators."""
