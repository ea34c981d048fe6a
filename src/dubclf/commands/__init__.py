"""What a person types, apart from running the pipeline and using a model."""
