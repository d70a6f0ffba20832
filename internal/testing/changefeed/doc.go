// Package changefeed tests tables on Apache RocketMQ, Redis and MariaDB. Random changes are made to a database and sent as messages.
// Worker processes follow them through kills and changes of their number, and their tables must equal the database's own queries.
package changefeed
