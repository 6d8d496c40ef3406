"""Reading kubeconfigs as kubectl does."""

import asyncio
import os

from trimtab.kube import credentials


def kubeconfig(folder, name, user="{token: t}"):
    path = folder / name
    path.write_text(f"""
current-context: {name}
contexts: [{{name: {name}, context: {{cluster: {name}, user: {name}, namespace: }}}}]
clusters: [{{name: {name}, cluster: {{server: "https://127.0.0.1:1/{name}"}}}}]
users: [{{name: {name}, user: {user}}}]
""")
    return str(path)


def test_of_several_files_the_first_chooses_the_cluster(tmp_path):
    paths = os.pathsep.join(kubeconfig(tmp_path, name) for name in ("staging", "production"))
    access = asyncio.run(credentials.Credentials(paths).get())
    assert (access.server, access.namespace) == ("https://127.0.0.1:1/staging", "default")


def test_a_token_file_is_read_again_before_it_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "RELOAD_SECONDS", 0)
    (tmp_path / "token").write_text("old")
    source = credentials.Credentials(kubeconfig(tmp_path, "only", "{tokenFile: token}"))

    async def rotate():
        assert (await source.get()).authorization == "Bearer old"
        (tmp_path / "token").write_text("new")
        async with asyncio.timeout(30):
            while (await source.get()).authorization != "Bearer new":
                await asyncio.sleep(0.01)

    asyncio.run(rotate())
