"""The nodes that only models of earlier releases hold."""
