import recjax


def test_the_shop_is_seeded_varied_and_says_its_rationales():
    shop = recjax.generate_shop(rationales=True)
    assert shop.table == recjax.generate_shop(rationales=True).table
    assert shop["text"] != recjax.generate_shop(seed=1)["text"]
    assert len(set(shop["text"])) > 0.95 * len(shop)
    assert all(
        phrase in text.lower()
        for text, phrases in zip(shop["text"], shop["rationales"], strict=True)
        for phrase in phrases
    )
