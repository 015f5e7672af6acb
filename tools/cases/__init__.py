"""Test cases for the operators: small .tflite models with the reference's answers."""
