"""The service: settings, jobs, scheduler, alerts, publisher, API, console and command line."""
