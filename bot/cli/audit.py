def audit() -> None:
    """Print each call that needed approval, as JSON lines."""
    from bot.cli.running import with_stores

    for record in with_stores(lambda stores: stores.audit.read()):
        print(record.model_dump_json())
