"""The API and the inbox under a path, behind nginx."""

import subprocess

import pytest
from playwright.async_api import expect

from sayso import Client
from tests.support.server import eventually, free_port, listens, program

CONFIG = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port}; location /tools/sayso/ {{ proxy_pass {upstream}; }} }}
}}
"""


@pytest.mark.parametrize("ending", ["/", ""], ids=["stripped", "passed on"])
async def test_a_reviewer_never_leaves_the_prefix(own_service, browse, tmp_path, ending):
    port = free_port()
    public = f"http://127.0.0.1:{port}/tools/sayso"
    service = await own_service(public_url=public)
    config = tmp_path / "nginx.conf"
    config.write_text(CONFIG.format(folder=tmp_path, port=port, upstream=service.url + ending))
    with subprocess.Popen([program("nginx"), "-e", "stderr", "-c", config]) as nginx:
        try:
            await eventually(lambda: listens(port))
            page = await browse(service.reviewer, f"{public}/")
            requested = []
            page.on("request", lambda request: requested.append(request.url))
            run = await service.submit()
            await page.get_by_role("button", name="Approve refund").click()
            await expect(page.locator(".row")).to_contain_text("Approved")
            await page.get_by_role("link", name="refund").click()
            await page.get_by_role("link", name="Runs", exact=True).click()
            await page.get_by_role("button", name="Sign out").click()
            await expect(page.get_by_label("Your key")).to_be_visible()
            assert [url for url in requested if not url.startswith(f"{public}/")] == []
            async with Client(public, service.admin.key) as client:
                assert (await client.get_run(run["id"])).status == "ready"
        finally:
            nginx.terminate()
