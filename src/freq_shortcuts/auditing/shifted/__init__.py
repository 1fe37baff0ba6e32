"""The steps of an audit that tell whether the model works on the shifted images."""
