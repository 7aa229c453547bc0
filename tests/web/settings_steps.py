"""Steps that the tests of the settings page share."""

from tests.web.browsing import at


async def saved(page, path, change):
    """The daemon's reply to the PUT that `change` causes."""
    async with page.expect_response(lambda r: r.request.method == "PUT" and path in r.url) as put:
        await change
    return await (await put.value).json()


async def lasting_toast(page):
    """The toast, which from now on does not fade before a slow machine has looked."""
    toast = page.locator("#toast")
    await toast.evaluate("(toast) => { toast.replaceChildren = () => {}; }")
    return toast


async def without_stream(page):
    """Take out the live stream and its timers, so that the page asks for nothing by itself."""
    module = {"content_type": "text/javascript", "body": "export function watchInbox() {}"}
    await page.route("**/lib/live.js", lambda route: route.fulfill(**module))


async def become(page, daemon, name):
    """Change the browser's cookie without opening a page, which would tell the other tabs."""
    link = (await daemon.post(f"/v1/recipients/{name}/sessions"))["url"]
    await page.context.request.get(at(daemon, link), max_redirects=0)
