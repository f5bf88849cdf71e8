"""The plugins that `beambench new` starts from."""
