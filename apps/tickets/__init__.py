"""Tickets, the contract that every tracker meets, and the built-in tracker."""
