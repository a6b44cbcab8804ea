"""The two profiles that `optIn: all` uses act as one scheduler."""

PROFILES = ["volume-scheduler", "volume-scheduler-sampled"]


def test_a_restarted_database_keeps_its_node_from_sampled_pods(living):
    living.start("scheduler-sampled.yaml", schedulerNames=PROFILES)
    living.fill_node(web_scheduler=PROFILES[1])

    for _ in range(3):
        living.restart("db-0")
        assert living.placed("db-0") == "n1"

    assert not living.victims() and not living.nodes_written()
