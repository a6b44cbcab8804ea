"""The two profiles that `optIn: all` uses act as one scheduler."""

PROFILES = ["volume-scheduler", "volume-scheduler-sampled"]


def test_a_restarted_database_keeps_its_node_from_sampled_pods(stage):
    stage.start("scheduler-sampled.yaml", schedulerNames=PROFILES)
    stage.fill_node(web_scheduler=PROFILES[1])

    for _ in range(3):
        stage.restart("db-0")
        assert stage.placed("db-0") == "n1"

    assert not stage.victims() and not stage.nodes_written()
