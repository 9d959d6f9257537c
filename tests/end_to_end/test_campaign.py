from benchmarks.campaign import campaign


async def test_a_short_campaign_keeps_every_promise():
    done = await campaign(calls=120, seed=1, calls_per_kill=60)
    assert done.broken == []
    assert done.tally["SIGKILLs"] == 2
    assert done.tally["jobs collected"] > 10
    assert done.tally["keys retrieved"] > 0
