"""The providers that ship with Rensei. docs/models.md says what each line was checked against."""

from apps.profiles.providers import REGION, CatalogEntry, Endpoint
from apps.runner.protocol import Wire

_MESSAGES, _RESPONSES, _CHAT = Wire.ANTHROPIC, Wire.OPENAI_RESPONSES, Wire.OPENAI_CHAT

_OPENAI = "https://api.openai.com/v1"
_GOOGLE = "https://generativelanguage.googleapis.com/v1beta"
_VERCEL = "https://ai-gateway.vercel.sh/v1"
_ZAI = "https://api.z.ai/api"
_XAI = "https://api.x.ai/v1"
_BEDROCK = f"https://bedrock-mantle.{REGION}.api.aws"
_ZAI_MESSAGES = Endpoint(_MESSAGES, f"{_ZAI}/anthropic/v1", bearer=True)


def _local_server(name: str, port: int, key_variable: str) -> CatalogEntry:
    url = f"http://127.0.0.1:{port}/v1"
    endpoints = (
        Endpoint(_CHAT, url, output_limit="max_tokens"),
        Endpoint(_RESPONSES, url),
        Endpoint(_MESSAGES, url, bearer=True),
    )
    return CatalogEntry(name, endpoints, (key_variable,), is_private=True)


_ENTRIES = (
    CatalogEntry(
        "anthropic",
        (Endpoint(_MESSAGES, "https://api.anthropic.com/v1"),),
        ("ANTHROPIC_API_KEY",),
        price_list="anthropic",
    ),
    CatalogEntry(
        "openai",
        (Endpoint(_RESPONSES, _OPENAI), Endpoint(_CHAT, _OPENAI)),
        ("OPENAI_API_KEY",),
        price_list="openai",
    ),
    CatalogEntry(
        "google",
        (Endpoint(Wire.GEMINI, _GOOGLE), Endpoint(_CHAT, f"{_GOOGLE}/openai")),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        price_list="google",
    ),
    CatalogEntry(
        "vercel",
        (Endpoint(_CHAT, _VERCEL), Endpoint(_RESPONSES, _VERCEL), Endpoint(_MESSAGES, _VERCEL)),
        ("AI_GATEWAY_API_KEY",),
    ),
    CatalogEntry(
        "zai",
        (Endpoint(_CHAT, f"{_ZAI}/paas/v4", output_limit="max_tokens"), _ZAI_MESSAGES),
        ("ZAI_API_KEY",),
        price_list="zai",
        lists_models=False,
    ),
    CatalogEntry(
        "zai-plan",
        (Endpoint(_CHAT, f"{_ZAI}/coding/paas/v4", output_limit="max_tokens"), _ZAI_MESSAGES),
        ("ZAI_API_KEY",),
        lists_models=False,
        harnesses=("claude", "opencode"),
    ),
    CatalogEntry(
        "xai",
        (Endpoint(_RESPONSES, _XAI), Endpoint(_CHAT, _XAI)),
        ("XAI_API_KEY",),
        price_list="x-ai",
    ),
    CatalogEntry(
        "bedrock",
        (
            Endpoint(_MESSAGES, f"{_BEDROCK}/anthropic/v1", models=r"anthropic\.", bearer=True),
            Endpoint(_RESPONSES, f"{_BEDROCK}/openai/v1", models=r"openai\.(?!gpt-oss)"),
            Endpoint(_RESPONSES, f"{_BEDROCK}/v1", models=r"openai\.gpt-oss(?!-safeguard)"),
            Endpoint(_CHAT, f"{_BEDROCK}/v1", models=r"(?!anthropic\.|openai\.(?!gpt-oss))"),
        ),
        ("AWS_BEARER_TOKEN_BEDROCK",),
        price_list="aws",
        lists_models=False,
        aws_service="bedrock-mantle",
    ),
    CatalogEntry(
        "together",
        (Endpoint(_CHAT, "https://api-inference.together.ai/v1", output_limit="max_tokens"),),
        ("TOGETHER_API_KEY",),
        price_list="together",
        lists_models=False,
    ),
    CatalogEntry(
        "cerebras",
        (Endpoint(_CHAT, "https://api.cerebras.ai/v1", output_limit="max_completion_tokens"),),
        ("CEREBRAS_API_KEY",),
        price_list="cerebras",
    ),
    _local_server("ollama", 11434, "OLLAMA_API_KEY"),
    _local_server("llamacpp", 8080, "LLAMA_API_KEY"),
    _local_server("vllm", 8000, "VLLM_API_KEY"),
    CatalogEntry("local", (Endpoint(_CHAT),), ("RENSEI_MODEL_KEY",), is_private=True),
)

SHIPPED = {entry.name: entry for entry in _ENTRIES}


def key_variables(provider: str) -> tuple[str, ...]:
    """Where the command line looks for a key. An operator's provider has one by its own name."""
    if provider in SHIPPED:
        return SHIPPED[provider].key_variables
    return (f"{provider.upper().replace('-', '_')}_API_KEY",)
