"""What all stages share: errors, params, the label schema, the score and the files that they exchange."""
