"""The demo: a page, and a first look for the terminal. Both are ordinary clients of the public API."""

from app.demo.routes import add_demo

__all__ = ["add_demo"]
