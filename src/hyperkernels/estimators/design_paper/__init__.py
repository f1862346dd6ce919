"""The estimators of Sugiyama and Ogawa, which `hyperkernels.design` exports."""
