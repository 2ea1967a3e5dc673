"""The handlers of the nodes that steer a run. Their settings are in `language.controls`."""
