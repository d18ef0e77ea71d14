"""What a scheduler does when it shares its ledger with others."""
