"""A provider and a model for each tier, the strongest first."""

PRESETS = {
    "anthropic": (
        ("anthropic", "claude-opus-5-6"),
        ("anthropic", "claude-sonnet-5-6"),
        ("anthropic", "claude-haiku-5-5"),
    ),
    "mixed": (
        ("anthropic", "claude-opus-5-6"),
        ("together", "moonshotai/Kimi-K3"),
        ("cerebras", "zai-glm-4.7"),
    ),
    "openai": (("openai", "gpt-6.2-astra"), ("openai", "gpt-6.2-sol"), ("openai", "gpt-6-luna")),
}
