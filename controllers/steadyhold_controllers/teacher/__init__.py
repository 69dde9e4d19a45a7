"""The controller that labels the precedents."""
