import logging
import threading
import warnings

import pytest

import steadyhold as sh
from steadyhold.runs import cluster as on_dask

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(monkeypatch):
    """A scheduler in this process, with no workers yet."""
    monkeypatch.setattr(on_dask, "_SECONDS_BETWEEN_WORKER_COUNTS", 0.1)
    monkeypatch.setattr(on_dask, "_SECONDS_TO_CONNECT", 1)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster


def campaign_on(cluster, at_notice=lambda: None, controller="none"):
    notices = []

    def notice(message, *_):
        if "no workers" in str(message):
            notices.append(str(message))
            at_notice()

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = notice
        return sh.campaign("spinner", controller, runs=3, scheduler=cluster.scheduler_address), notices


def test_a_cluster_with_no_workers_is_named_and_waited_for(cluster):
    many, notices = campaign_on(cluster, at_notice=lambda: cluster.scale(1))
    assert f"dask worker {cluster.scheduler_address}" in notices[0]
    assert many.metrics["cost"].tolist() == sh.campaign("spinner", "none", runs=3).metrics["cost"].tolist()


def test_a_scheduler_that_closes_is_named(cluster, caplog):
    logging.getLogger("distributed.client").addHandler(caplog.handler)
    with pytest.raises(sh.InputError, match=r"scheduler at tcp://127.0.0.1.* closed"):
        campaign_on(cluster, at_notice=cluster.close)
    logging.getLogger("distributed.client").removeHandler(caplog.handler)
    assert not [
        record for record in caplog.records if record.name == "distributed.client" and record.exc_info
    ]


def test_a_worker_on_another_python_is_named_before_it_reads_the_job(cluster, monkeypatch):
    def version():
        return "3.11" if threading.current_thread() is threading.main_thread() else "3.99"

    monkeypatch.setattr(on_dask.sysconfig, "get_python_version", version)
    monkeypatch.delattr(on_dask, "_unpacked")
    cluster.scale(1)
    with pytest.raises(sh.InputError, match=r"worker has Python 3.99 .* campaign has Python 3.11"):
        campaign_on(cluster)


def test_a_controller_that_cannot_be_sent_is_refused(cluster):
    lock = threading.Lock()
    with pytest.raises(sh.InputError, match=r"cannot be sent .*lock"):
        campaign_on(cluster, controller=lambda _state: lock and "coast")
