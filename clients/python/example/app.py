"""A help desk that has EvalHub check each answer before the customer sees it. Its texts are made up.

EVALHUB_URL=http://127.0.0.1:8000 EVALHUB_TOKEN=... python app.py
"""

from evalhub_client import EvalHub, Guarded

PASSAGES = [
    "Refunds reach the original card within five working days of the return arriving.",
    "Orders over $40 ship free inside the country. Orders sent abroad pay postage and any customs duty.",
    "Batteries have a warranty of twelve months. Water damage is not covered.",
]

# These stand in for your model: for each question, its first answer and the one it would give if asked again.
DRAFTS = {
    "How long does a refund take?": ["Refunds reach the original card within five working days."],
    "Is shipping free?": ["Orders over $40 ship free inside the country, usually by overnight courier."],
    "Can I pay in instalments?": ["Yes, twelve interest-free instalments are offered at checkout."],
    "My battery got wet after ten months. Am I covered?": [
        "Probably. Most problems get fixed for nothing during the first couple of years.",
        "No. Batteries have a warranty of twelve months, but water damage is not covered.",
    ],
    "I live abroad and returned half an order. What do I get back?": [
        "Refunds reach the original card within five working days, minus whatever applies.",
        "Everything comes back to you, and we add a voucher for your trouble.",
    ],
    "Do I pay customs duty?": ["Orders sent abroad pay postage and any customs duty."],
}


def answer(hub: EvalHub, question: str) -> Guarded:
    drafts = iter(DRAFTS[question])
    return hub.guard(
        question,
        next(drafts),
        PASSAGES,
        regenerate=lambda first: next(drafts),
        query_type="complex" if ". " in question else "simple",
        tenant="example",
    )


def describe(result: Guarded) -> str:
    if not result.checked:
        return f"unchecked: {result.reason}"
    second = {None: "", True: ", second attempt accepted", False: ", second attempt rejected"}[result.accepted]
    return f"groundedness {result.groundedness:.2f}{second}"


def main() -> None:
    with EvalHub(guard_timeout=30) as hub:  # Longer than any deadline that the guard can be given.
        for question in DRAFTS:
            result = answer(hub, question)
            print(f"> {question}\n{result.answer}\n[{describe(result)}]\n")
            if result.disclaimer:
                hub.feedback(result.id, "down", "That didn't sound sure.")


if __name__ == "__main__":
    main()
