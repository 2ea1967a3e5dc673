"""Passwords, authenticators and single sign-on, on django-allauth."""
