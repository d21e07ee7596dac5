"""Cutting a model into parts, to find the operator at fault."""
