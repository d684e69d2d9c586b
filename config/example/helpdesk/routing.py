"""Sends a ticket to a department by the words in its subject."""

KEYWORDS = {
    "billing": ("invoice", "receipt", "refund"),
    "engineering": ("api", "webhooks", "crash"),
}


def route(subject: str) -> str:
    words = subject.lower().split()
    for department, keywords in KEYWORDS.items():
        if any(keyword in words for keyword in keywords):
            return department
    return "support"
