"""The web page, the JSON API and webhooks: parse, call the service, show."""
