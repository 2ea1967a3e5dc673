def pytest_collection_modifyitems(items):
    for item in items:
        if "integrations" in item.path.parts[-3:-1]:
            item.add_marker("integrations")
