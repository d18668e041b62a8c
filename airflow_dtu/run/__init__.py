"""Carry out a plan: each step once, in order, under the lease. Both shells drive this."""
