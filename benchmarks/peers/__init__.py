"""fairtune beside Fairlearn, OxonFair and fairret."""
