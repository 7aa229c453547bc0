"""A state machine drives the real daemon through every move that touches a delivery's life.

`World.step` checks the invariants after each move, and `teardown` that everything can still end.
"""

import asyncio
import itertools
from datetime import UTC, datetime

import pytest
import uvloop
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

from tests.questions.support import YES_NO
from tests.queue.world import CHANNELS, DAY, GUEST, HOUR, PEOPLE, World
from tests.support.files import inline
from tests.support.site import Site

people, channels = st.sampled_from(PEOPLE), st.sampled_from(["email", "chat"])
audiences = st.sampled_from([["ana"], ["group:team"], ["ben"], ["group:*"]])
channel_lists = st.sampled_from([["chat", "email"], ["email"], ["chat"], []])
troubles = st.sampled_from(["put off", "fail", "put off one", "refuse", "gone", "deny", "hang"])
# A change of mind matters most when something is tried again right after it.
retrying = st.sampled_from([True, True, False])
recent = st.integers(1, 4)
files = st.sampled_from([None, [inline("a", b"a")], [inline("a", b"a"), inline("b", b"b")]])
alert_keys = st.sampled_from(["disk", "disk", "load"])
mutes = st.sampled_from([{"types": ["alert"]}, {"types": ["news"]}, {"channels": ["email"]}])


def move(kind_of_rule=rule, /, **arguments):
    """Makes a rule of a coroutine that is given the world."""

    def decorate(coroutine):
        def run(self, **values):
            self.runner.run(coroutine(self.world, **values))
            self.runner.run(self.world.step())

        run.__name__ = coroutine.__name__
        return kind_of_rule(**arguments)(run)

    return decorate


class DeliveryLife(RuleBasedStateMachine):
    def __init__(self, site):
        super().__init__()
        self.runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        self.world = World(site)
        self.runner.run(self.world.start())
        for name in PEOPLE:
            self.runner.run(self.world.save(name))

    @move(initialize, chat=troubles, mail=st.just("accept") | troubles)
    async def begin_with_a_backlog(world, chat, mail):
        """Few moves can go wrong while nothing is waiting."""
        world.answer("chat", chat)
        world.answer("email", mail)
        await world.publish("news", ["group:team"], CHANNELS)

    @move(
        kind=st.sampled_from(["news", "receipt", "edit"]),
        to=audiences,
        over=channel_lists,
        priority=st.sampled_from(["normal", "critical"]),
        delay=st.sampled_from([0, 0, 600]),
        lifetime=st.sampled_from([None, "10m"]),
        attached=files,
    )
    async def send(world, kind, to, over, priority, delay, lifetime, attached):
        times = {"send_at": world.site.clock.now() + delay, "expire_after": lifetime}
        await world.publish(kind, to, over, priority=priority, attachments=attached, **times)

    @move(
        kind=st.sampled_from(["alert", "alert", "edit"]),
        to=audiences,
        over=channel_lists,
        within=st.sampled_from([None, "10m"]),
        alert=st.sampled_from([None, None, {"key": "disk"}]),
        attached=files,
    )
    async def ask(world, kind, to, over, within, alert, attached):
        fields = {"answer_within": within, "alert": alert, "attachments": attached}
        await world.publish(kind, to, over, actions=YES_NO, **fields)

    @move(to=audiences, over=channel_lists)
    async def send_several_at_once(world, to, over):
        await world.publish_at_once(["news", "alert", "receipt", "edit", "news"], to, over)

    @move(back=recent, name=people, choice=st.sampled_from(["yes", "no"]))
    async def answer(world, back, name, choice):
        await world.give_answer(name, world.events[-back:][0], choice)

    @move(trouble=troubles | st.just("accept"), attached=files, retry=retrying)
    async def ask_and_answer_twice(world, trouble, attached, retry):
        world.answer("chat", trouble)
        await world.publish("alert", ["group:team"], CHANNELS, actions=YES_NO, attachments=attached)
        for name, choice in (("ana", "yes"), ("ben", "no")):
            await world.give_answer(name, world.events[-1], choice)
            await world.step()
        world.answer("chat", "accept")
        await world.retry_if(retry)

    @move(channel=channels, trouble=troubles, to=audiences)
    async def send_into_trouble(world, channel, trouble, to):
        """The provider fails, refuses, puts off or hangs, from now on."""
        world.answer(channel, trouble)
        await world.step()
        await world.publish("news", to, [channel])

    @move(
        to=st.sampled_from([[GUEST], []]),
        over=channel_lists,
        delay=st.sampled_from([0, 0, 600]),
        then=st.sampled_from([0, 20, 700]),
        retry=retrying,
    )
    async def send_a_reset(world, to, over, delay, then, retry):
        await world.send_reset(to, over, delay)
        await world.advance(then)
        await world.retry_if(retry)

    @move(back=recent, status=st.sampled_from(["5.1.1", "5.1.1", "5.2.2"]), retry=retrying)
    async def bounce(world, back, status, retry):
        await world.bounce(back, status)
        await world.step()
        await world.retry_if(retry)

    @move(retry=retrying)
    async def clear_the_blocks(world, retry):
        await world.unblock()
        await world.retry_if(retry)

    @move(channel=channels)
    async def recover(world, channel):
        world.answer(channel, "accept")

    @move(over=channel_lists)
    async def alert(world, over):
        await world.publish("alert", ["ana"], over)

    @move(
        key=alert_keys,
        to=audiences,
        over=channel_lists,
        priority=st.sampled_from(["normal", "normal", "critical"]),
    )
    async def fire(world, key, to, over, priority):
        alert = {"key": key, "status": "firing"}
        await world.publish("alert", to, over, alert=alert, priority=priority)

    @move(key=alert_keys, retry=retrying)
    async def resolve(world, key, retry):
        await world.daemon.publish(alert={"key": key, "status": "resolved"})
        await world.step()
        await world.retry_if(retry)

    @move(over=channel_lists, trouble=troubles | st.just("accept"), retry=retrying)
    async def fire_and_resolve(world, over, trouble, retry):
        world.answer("chat", trouble)
        await world.publish("alert", ["group:team"], over, alert={"key": "disk"})
        await world.daemon.publish(alert={"key": "disk", "status": "resolved"})
        await world.step()
        world.answer("chat", "accept")
        await world.retry_if(retry)

    @move(
        tag=st.sampled_from(["noise", "grave"]), to=audiences, over=channel_lists, key=st.booleans()
    )
    async def meet_a_sorting_route(world, tag, to, over, key):
        await world.publish("alert", to, over, tags=[tag], alert={"key": "disk"} if key else None)

    @move(back=recent, retry=retrying, actions=st.sampled_from([None, YES_NO]))
    async def replace(world, back, retry, actions):
        event = {"title": "update", "replaces": world.events[-back:][0], "actions": actions}
        # It is refused if that event is an alert's, has been pruned, or names a removed channel.
        if (reply := await world.daemon.http.post("/v1/events", json=event)).is_success:
            world.events.append(reply.json()["id"])
        await world.step()
        await world.retry_if(retry)

    @move(what=mutes, seconds=st.sampled_from([600, 3 * HOUR]))
    async def mute(world, what, seconds):
        reply = await world.daemon.http.post("/v1/mutes", json=what | {"duration": f"{seconds}s"})
        assert reply.is_success or world.removed
        if reply.is_success:
            world.mutes[reply.json()["id"]] = (what, world.site.clock.now() + seconds)

    @move()
    async def end_the_mutes(world):
        for number in list(world.mutes):
            del world.mutes[number]
            await world.daemon.http.delete(f"/v1/mutes/{number}")

    @move(suffix=st.sampled_from(["", "/start", "/fail"]))
    async def ping(world, suffix):
        await world.daemon.call("HEAD", f"/v1/ping/-/backup{suffix}")

    @move(to=audiences, last=channels, then=st.sampled_from([2 * HOUR, 0]))
    async def digest(world, to, last, then):
        """Its newest event goes over one channel only, and so may end long before the others."""
        await world.publish("edit", to, CHANNELS, attachments=[inline()])
        await world.publish("edit", to, [last])
        await world.advance(60)
        await world.advance(then)

    @move(name=people, channel=channels, retry=retrying)
    async def opt_out_or_in(world, name, channel, retry):
        opted_out = world.people[name].opted_out
        opted_out ^= {channel}
        choices = {"*": dict.fromkeys(opted_out, False)}
        await world.daemon.put(f"/v1/recipients/{name}/preferences", choices)
        await world.retry_if(retry)

    @move(
        name=people,
        channel=channels,
        address=st.sampled_from(["other", "shared", None]),
        retry=retrying,
    )
    async def change_address(world, name, channel, address, retry):
        owner = "" if address == "shared" else name
        world.people[name].addresses[channel] = address and f"{channel}:{owner}:{address}"
        await world.save(name)
        await world.retry_if(retry)

    @move(name=people, retry=retrying)
    async def deactivate_or_activate(world, name, retry):
        world.people[name].active ^= True
        await world.save(name)
        await world.retry_if(retry)

    @move(name=people, is_on=st.booleans())
    async def quiet_hours(world, name, is_on):
        world.people[name].quiet_from = world.hour if is_on else None
        await world.save(name)

    @move(name=people, seconds=st.sampled_from([0, 600, DAY]), retry=retrying)
    async def pause_or_resume(world, name, seconds, retry):
        until = seconds and world.site.clock.now() + seconds
        given = {"paused_until": datetime.fromtimestamp(until, UTC).isoformat() if until else None}
        if await world.call_as(name, "PUT", "/v1/me", given):
            world.people[name].paused_until = until
        await world.step()
        await world.retry_if(retry)

    @move(name=people, is_on=st.sampled_from([True, True, False]), over=channel_lists)
    async def daily_digest(world, name, is_on, over):
        given = {"daily_digest": ["news"] * is_on, "digest_time": "00:00"}
        if await world.call_as(name, "PUT", "/v1/me", given):
            world.people[name].has_digest = is_on
        await world.publish("news", [name], over)

    @move(name=people)
    async def clear_the_inbox(world, name):
        await world.call_as(name, "POST", "/v1/inbox/read-all")
        await world.call_as(name, "POST", "/v1/inbox/archive", {"all_read": True})

    @move(channel=channels)
    async def cancel_what_waits(world, channel):
        wanted = {"filter": {"channel": channel, "type": "news"}}
        await world.daemon.post("/v1/events/cancel", wanted)
        await world.step()
        left = await world.daemon.post("/v1/events/cancel", wanted | {"dry_run": True})
        assert left["cancelled"] == 0

    @move(back=recent)
    async def cancel(world, back):
        event = world.events[-back:][0]
        await world.daemon.post("/v1/events/cancel", {"ids": [event]})
        world.cancelled.add(event)

    @move(back=recent)
    async def acknowledge(world, back):
        event = world.events[-back:][0]
        if (await world.daemon.http.post(f"/v1/events/{event}/ack")).is_success:
            world.acknowledged.add(event)

    @move(back=recent, name=people | st.none(), seconds=st.sampled_from([600, 4 * HOUR]))
    async def meet_a_bad_row(world, back, name, seconds):
        event = ("events", "document", world.events[-back:][0])
        async with world.unreadable(*(("recipients", "profile", f"'{name}'") if name else event)):
            await world.retry_if(True)
            await world.advance(seconds)

    @move()
    async def replay(world):
        await world.replay()

    @move(source=channels, dead_too=st.booleans(), retry=retrying)
    async def move_the_backlog(world, source, dead_too, retry):
        await world.move_backlog(source, dead_too=dead_too)
        await world.retry_if(retry)

    @move(seconds=st.sampled_from([20, 600]))
    async def wait(world, seconds):
        await world.advance(seconds)

    @move(seconds=st.sampled_from([2 * HOUR, 2 * DAY]))
    async def prune(world, seconds):
        await world.advance(seconds)

    @move(channel=channels)
    async def edit_and_reload(world, channel):
        world.passwords[channel] += 1
        await world.reload()

    @move(channel=channels)
    async def remove_or_put_back(world, channel):
        world.removed ^= {channel}
        await world.reload()

    @move(channel=channels, trouble=troubles | st.just("accept"))
    async def mend_by_a_reset(world, channel, trouble):
        async with world.mending(channel, trouble):
            await world.daemon.http.post(f"/v1/channels/{channel}/reset")

    @move(channel=channels, trouble=troubles | st.just("accept"))
    async def mend_by_an_edit(world, channel, trouble):
        async with world.mending(channel, trouble):
            world.passwords[channel] += 1
            await world.reload()

    @move()
    async def remove_or_put_back_the_types(world):
        world.has_types ^= True
        await world.reload()

    @move(name=people)
    async def delete_and_add_again(world, name):
        world.forget(name)
        await world.daemon.call("DELETE", f"/v1/recipients/{name}")
        await world.save(name)

    @move(downtime=st.sampled_from([0, 10 * DAY]))
    async def kill_and_restart(world, downtime):
        expired = "SELECT id FROM deliveries WHERE reason = 'expired'"
        # A send that hangs may have outlasted its time already.
        running = "SELECT delivery_id FROM queue WHERE claim IS NOT NULL"
        before = {*world.site.query(expired), *world.site.query(running)}
        await world.kill()
        world.site.clock.advance(downtime)
        await world.start()
        assert set(world.site.query(expired)) <= before

    def teardown(self):
        with self.runner:
            try:
                self.runner.run(self._everything_ends(self.world))
            finally:
                self.runner.run(self.world.kill())

    @staticmethod
    async def _everything_ends(world):
        for channel in CHANNELS:
            world.answer(channel, "accept")
        # Each wait may lead into another: a put-off, quiet hours, a channel that stays away.
        for seconds in (2 * DAY, 4 * HOUR, 5 * DAY, 4 * HOUR) * 3:
            await world.advance(seconds)
            if not world.pending():
                assert world.orphans() == set()
                assert world.site.query("SELECT event_id FROM sensitive_contents") == []
                return
        raise AssertionError(f"these never end: {world.pending()}")


@pytest.mark.parametrize(
    "is_brief", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["brief", "full"]
)
def test_a_delivery_keeps_every_rule_whatever_happens(
    store, is_brief, request, tmp_path, monkeypatch
):
    # A killed daemon cannot record, so waiting for that would only take time.
    monkeypatch.setattr("daemon.queue.dispatchers._RECORDING_SECONDS", 0)
    postgres = request.getfixturevalue("postgres") if store == "postgresql" else None
    folders = (tmp_path / str(number) for number in itertools.count())
    quick = {
        "max_examples": (12 if postgres else 30) // (10 if is_brief else 1),
        "stateful_step_count": 25,
    }
    run_state_machine_as_test(
        lambda: DeliveryLife(Site(next(folders), postgres and postgres.new_url())),
        settings=settings(
            phases=[Phase.generate] if settings().derandomize else [Phase.generate, Phase.shrink],
            suppress_health_check=list(HealthCheck),
            **(quick if settings().derandomize else {}),
        ),
    )
