"""All that knows the OpenAI Agents SDK. Its private names are in `sdk_patches` alone."""
