"""Everything that text and image clustering share after the encoder."""
