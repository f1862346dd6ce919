"""What a fitted model can say of itself: SHAP values, importances, neighbours and acquisition."""
