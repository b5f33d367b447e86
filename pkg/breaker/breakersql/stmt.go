package breakersql

import (
	"context"
	"database/sql/driver"
)

// stmt guards a prepared statement.
type stmt struct {
	driver.Stmt
	conn *conn
	text string
}

// convertingStmt is stmt for a driver that converts arguments by their column.
type convertingStmt struct {
	*stmt
	converter driver.ColumnConverter //nolint:staticcheck // database/sql still asks for it
}

func newStmt(c *conn, next driver.Stmt, text string) driver.Stmt {
	s := &stmt{next, c, text}
	if converter, ok := next.(driver.ColumnConverter); ok { //nolint:staticcheck // database/sql still asks for it
		return convertingStmt{s, converter}
	}
	return s
}

func (s convertingStmt) ColumnConverter(index int) driver.ValueConverter {
	return s.converter.ColumnConverter(index)
}

func (s *stmt) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := s.Stmt.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	if checker, ok := s.conn.next.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	if next, ok := s.Stmt.(driver.StmtExecContext); ok {
		return s.conn.exec(ctx, s.text, func() (driver.Result, error) { return next.ExecContext(ctx, args) })
	}
	values, err := positional(args)
	if err != nil {
		return nil, err
	}
	return s.conn.exec(ctx, s.text, func() (driver.Result, error) { return s.Exec(values) })
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	if next, ok := s.Stmt.(driver.StmtQueryContext); ok {
		return s.conn.query(ctx, func() (driver.Rows, error) { return next.QueryContext(ctx, args) })
	}
	values, err := positional(args)
	if err != nil {
		return nil, err
	}
	return s.conn.query(ctx, func() (driver.Rows, error) { return s.Query(values) })
}
