"""Programs that maintain the checkout. They are not part of the package."""
